cachelens_test(x86 LIBRARIES cachelens_collectors Zydis)
