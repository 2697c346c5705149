! Allocatable, pointer and assumed-shape arrays, large enough to be imported.
module fields
  implicit none
  real(8), allocatable :: heat(:, :)
contains
  subroutine add(source, total)
    real(8) :: source(:, :), total
    integer :: i, j

    !$omp target teams distribute parallel do collapse(2) reduction(+:total)
    do j = 1, size(source, 2)
      do i = 1, size(source, 1)
        heat(i - 1, j) = heat(i - 1, j) + source(i, j)
        total = total + heat(i - 1, j)
      end do
    end do
  end subroutine
end module

program descriptors
  use fields
  implicit none
  real(8), pointer :: old(:, :), new(:, :), spare(:, :)
  real(8) :: total = 0
  integer :: step, i, j

  allocate (heat(0:511, 512), old(512, 512), new(512, 512))
  if (mod(loc(heat), 128) /= 0) error stop 'not aligned'
  heat = 1
  old = 2
  !$omp target enter data map(to: heat, old) map(alloc: new)
  do step = 1, 3
    !$omp target teams distribute parallel do collapse(2) map(present, alloc: new)
    do j = 1, 512
      do i = 1, 512
        new(i, j) = old(i, j) + 1
      end do
    end do
    spare => old
    old => new
    new => spare
  end do
  call add(old, total)
  !$omp target update from(present: heat)
  if (any(heat /= 6) .or. total /= 6*512*512) error stop 'wrong'
  !$omp target exit data map(delete: heat, old, new)
end program
