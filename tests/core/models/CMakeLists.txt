cachelens_test(models)
