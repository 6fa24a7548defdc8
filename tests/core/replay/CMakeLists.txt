cachelens_test(estimators SOURCES simulation.cpp)
