! `do concurrent` and `workdistribute`. It needs -stdpar=gpu -fopenmp-version=60.
program implicit
  implicit none
  integer :: squares(50), cubes(50), i

  do concurrent (i = 1:50)
    squares(i) = i * i
  end do
  cubes = [(i, i=1, 50)]
  !$omp target teams workdistribute
  cubes = cubes * squares
  !$omp end target teams workdistribute
  if (any(cubes /= [(i**3, i=1, 50)])) error stop 'wrong'
end program
