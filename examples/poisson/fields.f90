! Operations on the n by n inner points of a field whose border is zero.
module fields
  implicit none
  private
  public :: apply_laplacian, combine, inner_product
contains
  ! The five-point stencil, with the sign that makes it positive definite.
  subroutine apply_laplacian(n, field, image)
    integer, intent(in) :: n
    real(8), intent(in) :: field(0:n + 1, 0:n + 1)
    real(8), intent(inout) :: image(0:n + 1, 0:n + 1)
    integer :: i, j

    !$omp target teams distribute parallel do collapse(2)
    do j = 1, n
      do i = 1, n
        image(i, j) = 4 * field(i, j) - field(i - 1, j) - field(i + 1, j) - field(i, j - 1) - field(i, j + 1)
      end do
    end do
  end subroutine

  ! y = a x + b y
  subroutine combine(n, a, x, b, y)
    integer, intent(in) :: n
    real(8), intent(in) :: a, b, x(0:n + 1, 0:n + 1)
    real(8), intent(inout) :: y(0:n + 1, 0:n + 1)
    integer :: i, j

    !$omp target teams distribute parallel do collapse(2)
    do j = 1, n
      do i = 1, n
        y(i, j) = a * x(i, j) + b * y(i, j)
      end do
    end do
  end subroutine

  function inner_product(n, x, y) result(total)
    integer, intent(in) :: n
    real(8), intent(in) :: x(0:n + 1, 0:n + 1), y(0:n + 1, 0:n + 1)
    real(8) :: total
    integer :: i, j

    total = 0
    !$omp target teams distribute parallel do collapse(2) reduction(+:total)
    do j = 1, n
      do i = 1, n
        total = total + x(i, j) * y(i, j)
      end do
    end do
  end function
end module
