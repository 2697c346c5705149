! Something for each step of flang's front end to do. It is compiled and never run.
subroutine total(sums, z)
  integer :: sums(2), i, j
  complex :: z

  !$omp target teams distribute parallel do collapse(2) reduction(+:sums)
  do j = 1, 2
    do i = 1, 9
      sums(j) = sums(j) + i
      print *, i, exp(z)
    end do
  end do
end subroutine

subroutine clear(cells)
  real :: cells(:)

  !$omp target teams distribute parallel do
  do i = 1, 9
    cells(i) = 0
  end do
end subroutine
