! What device code calls. One routine does it all, on the host and in a kernel. An argument makes it stop.
module work
  implicit none
  integer, parameter :: results = 13
  real(8) :: scale_by = 1
  real(8), allocatable :: table(:)
  !$omp declare target(scale_by, table)
contains
  subroutine double(n, values)
    !$omp declare target
    integer, intent(in) :: n
    real(8), intent(inout) :: values(n)
    values = 2 * values
  end subroutine

  recursive integer function gcd(a, b) result(divisor)
    !$omp declare target
    integer, intent(in) :: a, b
    divisor = a
    if (b /= 0) divisor = gcd(b, mod(a, b))
  end function

  subroutine compute(n, got)
    !$omp declare target
    integer, intent(in) :: n
    real(8), intent(out) :: got(results)
    real(8) :: x, square(2, 2)
    real(8), target :: automatic(n + 3)
    real(8), pointer :: part(:)
    real(8), allocatable :: grown(:)
    complex(8) :: z
    complex :: w
    character(6) :: word
    integer :: i, status

    x = 0.37d0 * n - 2
    do i = 1, n + 3
      automatic(i) = i * x
    end do
    automatic(2:) = automatic(:n + 2) + 1
    call double((n + 4) / 2, automatic(::2))
    where (automatic > 1) automatic = 1 / automatic
    got(1) = sum(automatic) + maxloc(automatic, 1)
    grown = automatic(2:)
    grown = grown(:2) * scale_by
    got(2) = sum(grown) + size(grown) + table(n)
    deallocate (grown)
    allocate (grown(n), stat=status)
    got(3) = status + size(grown)
    square(:, 1) = x
    square(:, 2) = n
    square = matmul(square, transpose(square))
    got(4) = square(1, 2)
    got(5) = mod(x, 0.3d0) + modulo(x, 0.7d0) + gcd(12 * n, 18)
    got(6) = exponent(x) + fraction(x) + scale(x, 3) + set_exponent(x, 2)
    got(7) = (nearest(x, 1d0) - x) / spacing(x) + rrspacing(x) * epsilon(x)
    got(8) = erfc_scaled(x + 4) + bessel_j1(x) + norm2(automatic)
    z = cmplx(x, 0.5d0, 8)
    z = exp(z) / sqrt(z) + log(z) * sin(z) + z**n + tanh(z)**z
    got(9) = abs(z) + aimag(z)
    w = cmplx(x, 2)
    w = cos(w) / w
    got(10) = nint(100 * (abs(w) + real(w)))
    word = 'ab' // achar(96 + n)
    got(11) = len_trim(word) + merge(1, 0, word > 'abc')
    got(12) = x**n + n**(n / 2) + gamma(x + 3)
    part => automatic(::2)
    got(13) = merge(1, 0, associated(part, automatic(::2))) + merge(2, 0, associated(part, automatic))
  end subroutine
end module

program library
  use work
  implicit none
  integer, parameter :: n = 8
  real(8) :: got(results, n), expected(results)
  integer :: i, arguments

  arguments = command_argument_count()
  scale_by = 3
  table = [(0.5d0 * i, i=1, n)]
  !$omp target update to(scale_by)
  !$omp target enter data map(always, to:table)
  !$omp target teams distribute parallel do map(from:got)
  do i = 1, n
    call compute(i, got(:, i))
  end do
  do i = 1, n
    call compute(i, expected)
    if (all(abs(got(:, i) - expected) <= 1d-12 * abs(expected))) cycle
    print *, i, got(:, i) - expected
    error stop 'the kernel and the host differ'
  end do

  call nested_maps()
  !$omp target
  if (arguments > 0) error stop 'asked to stop'
  print *, 'seen', arguments - 7, 1.5, .true., (0.25d0, -2d0)
  !$omp end target
contains
  ! With the option that `firstprivate` needs, flang would make `i` private here.
  subroutine nested_maps()
    !$omp target data map(i)
    !$omp target map(i)
    i = -1
    !$omp end target
    !$omp end target data
    if (i /= -1) error stop 'a mapped scalar was lost'
  end subroutine
end program
