// Calls through pointers, virtual calls, and variadic functions.
#include "check.h"
#include <cmath>
#include <cstdarg>
#include <functional>

enum { N = 60 };

#pragma omp begin declare target
int bias = 1;
static int twice(int x) { return 2 * x; }
static int biased(int x) { return x + bias; }
static int square(int x) { return x * x; }
int (*const table[])(int) = {twice, biased, square};

struct Shape {
  virtual int area() const = 0;
  virtual int sides() const { return 0; }
  virtual ~Shape() {}
};

struct Tagged {
  int tag = 7;
  virtual int label() const { return tag; }
};

struct Square : Shape {
  int width;
  Square(int width) : width(width) {}
  int area() const override { return width * width; }
  int sides() const override { return 4; }
};

struct Pair : Tagged, Shape {
  Shape *left, *right;
  Pair(Shape *left, Shape *right) : left(left), right(right) {}
  ~Pair() { delete left, delete right; }
  int area() const override { return left->area() + right->area() + label(); }
  int label() const override { return tag + 1; }
};

static Shape *make(int i) { return i % 3 ? static_cast<Shape *>(new Pair(make(i - 1), new Square(2))) : new Square(i); }

static int use(Shape *shape, int i) {
  int (Shape::*const ask)() const = i % 2 ? &Shape::area : &Shape::sides;
  const int result = 100 * shape->area() + (shape->*ask)();
  delete shape;
  return result;
}

static double total(const char *kinds, ...) {
  va_list list, again;
  va_start(list, kinds);
  va_copy(again, list);
  double sum = va_arg(again, int);
  for (; *kinds; kinds++)
    sum += *kinds == 'i' ? va_arg(list, int) : *kinds == 'd' ? va_arg(list, double) : *va_arg(list, long *);
  va_end(list), va_end(again);
  return sum;
}
#pragma omp end declare target

int from_the_host(int x) { return x + bias; }
#pragma omp declare target to(from_the_host) indirect

static void by_table() {
  int got[N];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < N; i++) got[i] = table[i % 3](i);
  for (int i = 0; i < N; i++) CHECK(got[i] == table[i % 3](i));
}

static void kept_between_kernels() {
  int (*chosen[N])(int), got[N];
#pragma omp target data map(alloc : chosen) map(from : got)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) chosen[i] = i % 2 ? twice : square;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) got[i] = chosen[i](i);
  }
  for (int i = 0; i < N; i++) CHECK(got[i] == (i % 2 ? 2 * i : i * i));
}

static void objects_between_kernels() {
  Shape *shapes[N];
  int got[N];
#pragma omp target data map(alloc : shapes) map(from : got)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) shapes[i] = make(i);
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) got[i] = use(shapes[i], i);
  }
  for (int i = 0; i < N; i++) CHECK(got[i] == use(make(i), i));
}

static void wrapped_lambdas() {
  int got[N];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < N; i++) {
    std::function<int(int)> function = twice;
    if (i % 2) function = [i](int x) { return x - i; };
    got[i] = function(100);
  }
  for (int i = 0; i < N; i++) CHECK(got[i] == (i % 2 ? 100 - i : 200));
}

// The device's instance reads the device's `bias`.
static void the_hosts_pointer() {
  int (*function)(int) = from_the_host, got = 0;
  bias = 1000;
#pragma omp target map(got) firstprivate(function)
  got = function(5);
  bias = 1;
  CHECK(got == 6);
}

static void variadic() {
  double got[N];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < N; i++) {
    long far = 1L << 40;
    got[i] = i % 2 ? total("idp", i, 0.5f, &far) : total("ii", (char)3, i);
  }
  for (int i = 0; i < N; i++) CHECK(got[i] == (i % 2 ? 2 * i + 0.5 + (1L << 40) : 6 + i));
}

MAIN(CASE(by_table), CASE(kept_between_kernels), CASE(objects_between_kernels), CASE(wrapped_lambdas),
     CASE(the_hosts_pointer), CASE(variadic))
