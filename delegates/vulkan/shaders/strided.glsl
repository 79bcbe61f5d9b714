// For shaders with a thread for each point of a box, whose operands have a stride on each axis.

struct Axis {
  int size;
  int result;
  ivec4 inputs[2];
};

// The axes are listed from the innermost out.
struct Box {
  int count;
  int rank;
  Axis start;  // where the first point lies; its size is not used
  Axis axes[8];
};

// Where a thread's point lies in each operand.
#define LOCATE(place)                                             \
  Axis place = p.box.start;                                       \
  for (int i = 0, rest = int(gl_GlobalInvocationID.x); i < p.box.rank; ++i) { \
    const int outer = i + 1 < p.box.rank ? rest / p.box.axes[i].size : 0; \
    const int steps = rest - outer * p.box.axes[i].size;          \
    place.result += steps * p.box.axes[i].result;                 \
    place.inputs[0] += steps * p.box.axes[i].inputs[0];           \
    place.inputs[1] += steps * p.box.axes[i].inputs[1];           \
    rest = outer;                                                 \
  }
#define AT(n) place.inputs[n / 4][n % 4]
// Where a point is four elements: whether an input has four, and not one for all.
#define VARIES(n) (p.box.axes[0].inputs[n / 4][n % 4] != 0)
