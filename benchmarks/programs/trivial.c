// The least that an offload program can do.
int main(void) {
#pragma omp target
  {}
}
