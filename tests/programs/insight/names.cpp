// List items and a file name that would break JSON, a page or a terminal if they were not kept as text.
template <class T> struct Table {
  int cells[64];
};
template <class T> Table<T> a;
struct b {};

int main() {
#line 1 "d\303\251j\303\240 \346\227\245\346\234\254/</script><img src=x onerror=\"document.title='broken'\">\033[31m.cpp"
#pragma omp target map(to : a<b>.cells["x"[0] - 'x' : 64])
  a<b>.cells[0] = 1;
}
