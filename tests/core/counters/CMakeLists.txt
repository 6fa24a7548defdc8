cachelens_test(counter_figures LIBRARIES cachelens::core)
