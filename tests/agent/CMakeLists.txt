cachelens_test(agent LIBRARIES cachelens_agent)
