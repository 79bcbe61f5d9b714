#include "tallow/tallow.h"
