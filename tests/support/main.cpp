#define BOOST_TEST_MODULE cachelens
#include <boost/test/unit_test.hpp>
