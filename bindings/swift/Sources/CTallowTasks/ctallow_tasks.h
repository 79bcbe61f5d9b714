#include "tallow/tasks.h"
