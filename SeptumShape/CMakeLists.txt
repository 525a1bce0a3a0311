anatomykit_module(SeptumShape SeptumShapeLib Resources)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SeptumShape.py)
endif()
