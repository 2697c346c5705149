! Each `nowait` region must see its scalars as they were at its construct. A file with `firstprivate` on
! `target` is compiled another way, which -DFIRSTPRIVATE chooses.
program captured
  implicit none
  integer, parameter :: n = 50
  integer :: i, number, narrow(n), wide(n), row(3)
  character(4) :: word
  complex(8) :: pair

  do i = 1, n
    number = i
    word = repeat('x', mod(i, 5))
    !$omp target nowait map(narrow(i:i))
    narrow(i) = 10*number + len_trim(word)
    !$omp end target
  end do
  do i = 1, n
    pair = cmplx(i, 1)
    !$omp target nowait map(wide(i:i)) depend(out: wide(i))
    wide(i) = nint(real(pair) + aimag(pair))
    !$omp end target
  end do
  !$omp taskwait
  if (any(narrow /= [(10*i + mod(i, 5), i=1, n)])) error stop 'by value'
  if (any(wide /= [(i + 1, i=1, n)])) error stop 'by reference'

#ifdef FIRSTPRIVATE
  do i = 1, n
    row = i
    !$omp target nowait map(wide(i:i)) firstprivate(row)
    wide(i) = sum(row)
    !$omp end target
  end do
  !$omp taskwait
  if (any(wide /= [(3*i, i=1, n)])) error stop 'array'
#endif

  word = 'heat'
  !$omp parallel num_threads(1)
  !$omp target map(from: number)
  number = ichar(word(4:4))
  !$omp end target
  !$omp end parallel
  if (number /= ichar('t')) error stop 'text that a parallel region shares'
end program
