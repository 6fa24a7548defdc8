#include "cachelens/units.hpp"
