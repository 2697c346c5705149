! A `target data` whose end throws away what a kernel wrote.
module grid
contains
  subroutine step(field)
    real(8) :: field(1024)
    !$omp target data map(to: field)
    !$omp target
    field(1) = 2
    !$omp end target
    !$omp end target data
  end subroutine
end module

program main
  use grid
  real(8) :: field(1024)
  field = 1
  call step(field)
end program
