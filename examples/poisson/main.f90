! Usage: poisson [POINTS ON A SIDE]
program poisson
  use solver
  implicit none
  real(8), allocatable :: exact(:, :), source(:, :), solution(:, :)
  real(8) :: h, x, y, error
  character(20) :: argument
  integer :: n, i, j, iterations

  n = 400
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) n
  allocate (exact(0:n + 1, 0:n + 1), source(0:n + 1, 0:n + 1), solution(0:n + 1, 0:n + 1), source=0d0)

  ! The stencil is exact for this polynomial, so any error is the solver's.
  h = 1d0 / (n + 1)
  do j = 1, n
    do i = 1, n
      x = i * h
      y = j * h
      exact(i, j) = x * (1 - x) * y * (1 - y)
      source(i, j) = 2 * h**2 * (x * (1 - x) + y * (1 - y))
    end do
  end do

  call solve(n, source, solution, iterations)
  error = maxval(abs(solution - exact))
  print '(i0, " iterations, largest error ", es8.2)', iterations, error
  if (error > 1d-8) error stop 'the solver did not converge'
end program
