! Makes the bad access that its argument names. The tests find each by the comment on its line.
program bad_accesses
  implicit none
  integer :: i, n
  real :: fixed(100)
  real, allocatable :: field(:)
  character(len=16) :: which
  call get_command_argument(1, which)
  n = 100
  allocate(field(n))
  if (which == 'section') then
    !$omp target teams distribute parallel do map(from: fixed(11:n - 1))
    do i = 11, n
      fixed(i) = i ! section
    end do
  else
    !$omp target teams distribute parallel do map(from: field)
    do i = 1, n
      field(i + 1) = i ! allocatable
    end do
  end if
end program
