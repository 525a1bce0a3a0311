anatomykit_module(KidneyLesion KidneyLesionLib Resources)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT KidneyLesion.py)
endif()
