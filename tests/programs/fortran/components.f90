! Regions that use several components of a variable, of which flang maps only some.
module fields
  implicit none
  type field
    real :: before = 2
    real, allocatable :: values(:)
    real :: scale = 3
    real :: fixed(8) = 0
    real, pointer :: unused(:) => null()
  end type
  type grid
    integer :: steps = 1
    type(field) :: inner
    type(field), allocatable :: tiles(:)
  end type
  type(field) :: saved
contains
  subroutine reset(x)
    type(field) :: x
    x = field()
    allocate(x%values(8), source=1.0)
  end subroutine

  subroutine expect(x, code)
    type(field) :: x
    integer :: code
    if (any(x%values /= 6) .or. x%fixed(8) /= 8) error stop code
  end subroutine

  subroutine with_no_map(x)
    type(field) :: x
    integer :: i
    !$omp target teams distribute parallel do
    do i = 1, 8
      x%values(i) = x%values(i) * x%scale * x%before
      x%fixed(i) = i
    end do
  end subroutine

  subroutine with_one_listed()
    integer :: i
    !$omp target teams distribute parallel do map(saved%values)
    do i = 1, 8
      saved%values(i) = saved%values(i) * saved%scale * saved%before
      saved%fixed(i) = i
    end do
  end subroutine

  subroutine as_a_task(x)
    type(field) :: x
    integer :: i
    !$omp target teams distribute parallel do map(x) nowait
    do i = 1, 8
      x%values(i) = x%values(i) * x%scale * x%before
      x%fixed(i) = i
    end do
    !$omp taskwait
  end subroutine

  subroutine nested(g)
    type(grid) :: g
    integer :: i
    !$omp target data map(g)
    !$omp target teams distribute parallel do
    do i = 1, 8
      g%inner%values(i) = g%inner%values(i) * g%inner%scale * g%inner%before
      g%inner%fixed(i) = i * g%steps
    end do
    !$omp end target data
  end subroutine

  subroutine one_element(tiles, k)
    type(field), allocatable :: tiles(:)
    integer :: i, k
    !$omp target data map(tiles(k)%fixed, tiles(k)%values)
    !$omp target teams distribute parallel do
    do i = 1, 8
      tiles(k)%values(i) = 6
      tiles(k)%fixed(i) = i
    end do
    !$omp end target data
  end subroutine
end module

program components
  use fields
  type(field) :: x
  type(grid) :: g
  integer :: k
  call reset(x); call with_no_map(x); call expect(x, 1)
  call reset(saved); call with_one_listed(); call expect(saved, 2)
  call reset(x); call as_a_task(x); call expect(x, 3)
  allocate(g%tiles(3))
  do k = 1, 3
    call reset(g%tiles(k))
  end do
  call reset(g%inner); call nested(g); call expect(g%inner, 4)
  call one_element(g%tiles, 2); call expect(g%tiles(2), 5)
  print '(a)', 'ok'
end
