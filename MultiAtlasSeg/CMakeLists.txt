anatomykit_module(MultiAtlasSeg MultiAtlasSegLib Resources)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT MultiAtlasSeg.py)
endif()
