anatomykit_module(AnatomyKitCore anatomykit anatomykit_slicer Resources)

# The modules read the library's requirements from it. Slicer's macro installs that whole folder.
configure_file(
  "${PROJECT_SOURCE_DIR}/pyproject.toml"
  "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/anatomykit_slicer/pyproject.toml"
  COPYONLY
  )
