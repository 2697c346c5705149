! What flang 22 alone gets wrong, and type-bound calls.
module shapes
  implicit none
  type shape
    real :: side = 2
  contains
    procedure :: area => square_area
  end type
  type, extends(shape) :: triangle
  contains
    procedure :: area => triangle_area
  end type
contains
  real function square_area(it)
    !$omp declare target
    class(shape), intent(in) :: it
    square_area = it%side**2
  end function

  real function triangle_area(it)
    !$omp declare target
    class(triangle), intent(in) :: it
    triangle_area = it%side**2/2
  end function

  logical function is_initial(word, letter)
    !$omp declare target
    character(*), intent(in) :: word
    character, intent(in) :: letter
    is_initial = word(1:1) == letter
  end function

  real function area_of(it)
    !$omp declare target
    class(shape), intent(in) :: it
    area_of = it%area()
  end function
end module

program mended
  use iso_c_binding
  use omp_lib
  use shapes
  implicit none
  integer, allocatable, target :: cube(:, :, :), row(:)
  integer :: fixed(100), i, j, k
  character(4) :: word
  complex(8) :: factor, doubled
  logical :: is_same
  type(c_ptr) :: address
  type(shape) :: square
  type(triangle) :: half
  real :: areas(2)
  type list
    integer, pointer :: first(:)
    integer :: length
  end type
  type(list), save :: given

  allocate (cube(4, -1:3, 6), row(4))
  cube = 0
  j = 2
  k = 3
  !$omp target map(cube(:, j, k))
  cube(:, j, k) = 7
  !$omp end target
  !$omp target map(cube(2, 1, 5)) nowait
  cube(2, 1, 5) = 1
  !$omp end target
  !$omp taskwait
  if (any(cube(:, 2, 3) /= 7) .or. sum(cube) /= 29) error stop 'sections'

  row = 1
  if (first_or_zero() /= 0 .or. first_or_zero(row) /= 1) error stop 'optional'

  !$omp target data map(row)
  address = omp_get_mapped_ptr(c_loc(row), omp_get_default_device())
  !$omp target data use_device_addr(row)
  if (.not. c_associated(address, c_loc(row))) error stop 'use_device_addr'
  !$omp target has_device_addr(row)
  row(2) = size(row)
  !$omp end target
  !$omp end target data
  !$omp end target data
  if (any(row /= [1, 4, 1, 1])) error stop 'has_device_addr'

  ! A type that starts with a descriptor is not one.
  given = list(row, 4)
  !$omp target enter data map(to: given)
  !$omp target map(alloc: given) map(from: j)
  j = given%length + given%first(2)
  !$omp end target
  !$omp target exit data map(delete: given)
  if (j /= 8) error stop 'first component'
  j = 2

  word = 'heat'
  !$omp target map(from: is_same)
  !$omp parallel num_threads(1)
  is_same = word(4:4) == 't' .and. is_initial(word, 'h')
  !$omp end parallel
  !$omp end target
  if (.not. is_same) error stop 'character'

  !$omp target if(j > 2)
  j = 7
  !$omp end target
  if (j /= 2) error stop 'firstprivate on the host'

  fixed = 0
  call fill_between([3, 7], fixed)
  if (sum(fixed) /= 25) error stop 'bounds in an array'

  factor = 1
  !$omp target data map(to: factor)
  factor = (3, 4)
  call double(factor, doubled)
  !$omp end target data
  if (factor /= (3, 4) .or. doubled /= (6, 8)) error stop 'complex'

  !$omp target teams distribute parallel do if(j > 2) map(fixed)
  do i = 1, 100
    fixed(i) = i
  end do
  if (sum(fixed) /= 5050) error stop 'if'

  !$omp target map(from: areas) map(to: square, half)
  areas(1) = area_of(square)
  areas(2) = area_of(half)
  !$omp end target
  if (any(areas /= [4, 2])) error stop 'type-bound'
contains
  subroutine fill_between(ends, cells)
    integer :: ends(2), cells(100), at

    !$omp target teams distribute parallel do
    do at = ends(1), ends(2)
      cells(at) = at
    end do
  end subroutine

  subroutine double(given, twice)
    complex(8) :: given, twice

    !$omp target map(from: twice)
    given = 2*given
    twice = given
    !$omp end target
  end subroutine

  integer function first_or_zero(values) result(first)
    integer, optional :: values(:)

    !$omp target map(from: first)
    first = 0
    if (present(values)) first = values(1)
    !$omp end target
  end function
end program
