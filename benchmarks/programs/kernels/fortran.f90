! Three of openmp.c's problems, on explicit-shape dummies and on a module's allocatable arrays.
! It prints the least time of five runs of each, as problems.h does.
module problems
  use omp_lib
  implicit none
  integer :: length = 2**23, side = 3000
  real(8), allocatable :: a(:), b(:), c(:), grid(:, :), smoothed(:, :)
  real(8) :: dot
contains
  subroutine explicit(problem, n, m, a, b, c, grid, smoothed)
    integer, intent(in) :: problem, n, m
    real(8), intent(inout) :: a(n), b(n), c(n), grid(m, m), smoothed(m, m)
    real(8) :: total
    integer :: i, j

    select case (problem)
    case (1)
      !$omp target teams distribute parallel do
      do i = 1, n
        a(i) = b(i) + 3 * c(i)
      end do
    case (2)
      total = 0
      !$omp target teams distribute parallel do reduction(+:total)
      do i = 1, n
        total = total + b(i) * c(i)
      end do
      dot = total
    case (3)
      !$omp target teams distribute parallel do collapse(2)
      do j = 2, m - 1
        do i = 2, m - 1
          smoothed(i, j) = (grid(i, j - 1) + grid(i - 1, j) + grid(i + 1, j) + grid(i, j + 1)) * 0.25d0
        end do
      end do
    end select
  end subroutine

  subroutine allocatable(problem)
    integer, intent(in) :: problem
    real(8) :: total
    integer :: i, j

    select case (problem)
    case (1)
      !$omp target teams distribute parallel do
      do i = 1, size(a)
        a(i) = b(i) + 3 * c(i)
      end do
    case (2)
      total = 0
      !$omp target teams distribute parallel do reduction(+:total)
      do i = 1, size(b)
        total = total + b(i) * c(i)
      end do
      dot = total
    case (3)
      !$omp target teams distribute parallel do collapse(2)
      do j = 2, size(grid, 2) - 1
        do i = 2, size(grid, 1) - 1
          smoothed(i, j) = (grid(i, j - 1) + grid(i - 1, j) + grid(i + 1, j) + grid(i, j + 1)) * 0.25d0
        end do
      end do
    end select
  end subroutine

  subroutine measure(problem, name, form)
    integer, intent(in) :: problem
    character(*), intent(in) :: name, form
    real(8) :: least, start
    integer :: pass

    least = huge(least)
    do pass = 0, 5
      start = omp_get_wtime()
      if (form == 'explicit') call explicit(problem, length, side, a, b, c, grid, smoothed)
      if (form == 'allocatable') call allocatable(problem)
      if (pass > 0) least = min(least, omp_get_wtime() - start)
    end do
    print '(a, "_", a, 1x, f11.9)', name, form, least
  end subroutine
end module

program fortran
  use problems
  implicit none
  character(11), parameter :: forms(2) = [character(11) :: 'explicit', 'allocatable']
  integer :: i, form

  allocate (a(length), b(length), c(length), grid(side, side), smoothed(side, side))
  do i = 1, length
    b(i) = mod(i, 8)
  end do
  c = 2
  do i = 1, side
    grid(:, i) = i
  end do
  do form = 1, 2
    a = 0
    smoothed = 0
    dot = 0
    !$omp target data map(to:b, c, grid) map(a, smoothed)
    call measure(1, 'triad', trim(forms(form)))
    call measure(2, 'dot', trim(forms(form)))
    call measure(3, 'stencil', trim(forms(form)))
    !$omp end target data
    if (any(a /= b + 6) .or. dot /= 7d0 * length) error stop 'triad or dot gave a wrong answer'
    if (any(smoothed(2:side - 1, 2:side - 1) /= grid(2:side - 1, 2:side - 1))) error stop 'stencil gave a wrong answer'
  end do
end program
