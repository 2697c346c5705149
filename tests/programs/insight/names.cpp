// List items and a file name that would break JSON, a page or a terminal if they were not kept as text.
template <class T> struct Table {
  int cells[64];
};
template <class T> Table<T> a;
struct b {};

namespace {
template <class Element> struct AVeryLongNameForAClassThatHoldsOneArray {
  Element values_at_the_previous_step_of_the_simulation_on_the_finest_grid[8];
  void add_one_to_the_first(const Table<Table<Element>> *) {
#pragma omp target map(tofrom : this->values_at_the_previous_step_of_the_simulation_on_the_finest_grid[0 : 8])
    values_at_the_previous_step_of_the_simulation_on_the_finest_grid[0] = 1;
  }
};
template <class T> void scale(Table<T> *) {
#pragma omp target
  {}
}
} // namespace

int main() {
  AVeryLongNameForAClassThatHoldsOneArray<char>{}.add_one_to_the_first(nullptr);
  scale<float>(nullptr), scale<double>(nullptr);
#line 1 "d\303\251j\303\240 \346\227\245\346\234\254/</script><img src=x onerror=\"document.title='broken'\">\033[31m.cpp"
#pragma omp target map(to : a<b>.cells["x"[0] - 'x' : 64])
  a<b>.cells[0] = 1;
}
