anatomykit_module(VertebraID VertebraIDLib Resources)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT VertebraID.py)
endif()
