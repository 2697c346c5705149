! Conjugate gradients. The fields stay on the device until the solution is found.
module solver
  use fields
  implicit none
contains
  subroutine solve(n, source, solution, iterations)
    integer, intent(in) :: n
    real(8), intent(in) :: source(0:n + 1, 0:n + 1)
    real(8), intent(out) :: solution(0:n + 1, 0:n + 1)
    integer, intent(out) :: iterations
    real(8), allocatable :: residual(:, :), direction(:, :), image(:, :)
    real(8) :: first, last, next, step

    allocate (residual, direction, image, source=source)
    solution = 0
    !$omp target data map(solution) map(to:residual, direction, image)
    first = inner_product(n, residual, residual)
    last = first
    iterations = 0
    do while (last > 1d-20 * first .and. iterations < 10 * n)
      call apply_laplacian(n, direction, image)
      step = last / inner_product(n, direction, image)
      call combine(n, step, direction, 1d0, solution)
      call combine(n, -step, image, 1d0, residual)
      next = inner_product(n, residual, residual)
      call combine(n, 1d0, residual, next / last, direction)
      last = next
      iterations = iterations + 1
    end do
    !$omp end target data
  end subroutine
end module
