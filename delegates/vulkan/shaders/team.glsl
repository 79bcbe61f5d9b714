// Folds a value over threads, by swapping with those whose numbers differ in one bit. The includer
// defines Combine. All threads of the workgroup must take part.

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
// The pipeline asks for full subgroups.
int ThreadNumber() { return int(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID); }
#else
int ThreadNumber() { return int(gl_LocalInvocationID.x); }
#endif

shared vec4 board[THREADS];

vec4 Combine(int how, vec4 a, vec4 b);

// Over the bits from `first` to before `end`, which are powers of 2. Each thread gets the result.
vec4 Fold(int how, vec4 x, int first, int end) {
  [[unroll]] for (int bit = first; bit < end; bit *= 2) {
#ifdef SUBGROUPS
    if (bit < gl_SubgroupSize) {
      x = Combine(how, x, subgroupShuffleXor(x, bit));
      continue;
    }
#endif
    barrier();
    board[ThreadNumber()] = x;
    barrier();
    x = Combine(how, x, board[ThreadNumber() ^ bit]);
  }
  return x;
}
