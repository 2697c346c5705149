! Regions that would outlive their procedures, in whose frames flang maps things.
program outliving
  implicit none
  integer, parameter :: n = 1000, steps = 200
  real :: cells(n)
  integer :: step, order

  cells = 0
  !$omp target data map(cells)
  do step = 1, steps
    call add_pairs(cells)
    call use_the_stack(step)
    call halve(cells)
    call use_the_stack(step)
  end do
  !$omp taskwait
  !$omp end target data
  if (any(abs(cells - 2) > 1e-5)) error stop 'cells'
  print *, 'ok'
contains
  subroutine add_pairs(cells)
    real :: cells(n), pair(2)
    integer :: i

    !$omp target teams distribute parallel do private(pair) depend(inout: order) nowait
    do i = 1, n
      pair = 1
      cells(i) = cells(i) + sum(pair)
    end do
  end subroutine

  subroutine halve(cells)
    real :: cells(:)
    integer :: i

    !$omp target teams distribute parallel do depend(inout: order) nowait
    do i = 1, n
      cells(i) = cells(i)/2
    end do
  end subroutine

  subroutine use_the_stack(value)
    integer :: value
    integer, volatile :: words(1000)

    words = value
    if (any(words /= value)) error stop 'stack'
  end subroutine
end program
