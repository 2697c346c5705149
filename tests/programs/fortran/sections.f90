! Passes the section that its argument names to a routine that maps an assumed-shape dummy.
program sections
  implicit none
  integer :: grid(12, 4) = 0
  character(9) :: which

  call get_command_argument(1, which)
  select case (which)
  case ('stride')
    call mark(grid(::2, :))
  case ('backwards')
    call mark(grid(12:1:-1, 2:3))
  case ('rows')
    call mark(grid(1:6, :))
  case ('columns')
    call mark(grid(:, 2:3))
  case ('within')
    !$omp target data map(grid)
    call mark(grid(::2, :))
    !$omp end target data
  end select
  if (sum(grid) /= 24) error stop 'wrong'
contains
  subroutine mark(cells)
    integer :: cells(:, :), i, j

    !$omp target teams distribute parallel do collapse(2) map(cells)
    do j = 1, size(cells, 2)
      do i = 1, size(cells, 1)
        cells(i, j) = 1
      end do
    end do
  end subroutine
end program
