! Loops, teams and reductions, each compared with the same work done by the host.
module cases
  use omp_lib
  implicit none
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine nests(nx, ny, nz)
    integer, intent(in) :: nx, ny, nz
    integer :: cells(-1:nx, ny, nz, 2), expected(-1:nx, ny, nz, 2), i, j, k, l

    cells = 0
    !$omp target teams distribute parallel do collapse(3)
    do k = nz, 1, -1
      do j = 1, ny, 2
        do i = -1, nx
          cells(i, j, k, 1) = cells(i, j, k, 1) + i + 10 * j + 100 * k
        end do
      end do
    end do
    !$omp target teams distribute parallel do collapse(4)
    do l = 1, 2
      do k = 1, nz
        do j = 1, ny
          do i = -1, nx
            cells(i, j, k, l) = cells(i, j, k, l) + l * k
          end do
        end do
      end do
    end do
    forall (i=-1:nx, j=1:ny, k=1:nz, l=1:2) expected(i, j, k, l) = l * k + mod(j, 2) * (2 - l) * (i + 10 * j + 100 * k)
    call check(all(cells == expected), 'nests')
  end subroutine

  subroutine by_value(small, single, wide, flag, step)
    integer(1), intent(in) :: small
    real, intent(in) :: single
    real(8), intent(in) :: wide
    logical, intent(in) :: flag
    integer(8), intent(in) :: step
    real(8) :: cells(40)
    integer(8) :: i

    cells = 0
    !$omp target teams distribute parallel do firstprivate(wide)
    do i = 40, 1, step
      cells(i) = merge(small + single * wide, 0d0, flag)
    end do
    call check(all(cells(40:1:step) == 4) .and. count(cells /= 0) == 14, 'scalars')
  end subroutine

  subroutine described(grid, weights)
    real(8), intent(inout) :: grid(:, :)
    real(8), allocatable, intent(in) :: weights(:)
    integer :: i, j

    grid = 1
    !$omp target teams distribute parallel do collapse(2)
    do j = 1, size(grid, 2)
      do i = lbound(weights, 1), ubound(weights, 1)
        grid(i + 1, j) = grid(i + 1, j) + j * weights(i)
      end do
    end do
    call check(all(grid(:, 3) == 1 + 3 * weights) .and. sum(grid) == 33 * 5 + 15 * sum(weights), 'descriptors')
  end subroutine

  subroutine shifted()
    integer, allocatable :: cells(:)
    integer :: i

    cells = [(i, i=1, 1024)]
    !$omp target simd safelen(5)
    do i = 6, 1024
      cells(i - 5) = cells(i - 5) + cells(i)
    end do
    call check(all(cells(:1019) == [(2 * i + 5, i=1, 1019)]), 'a shift')
  end subroutine

  subroutine across_teams()
    integer, parameter :: n = 5000
    integer :: i, least, counts(0:2, 2), atomically
    real(8) :: total, moments(2)
    complex :: z

    total = 1
    least = 99
    z = (1, 1)
    !$omp target teams distribute parallel do reduction(+:total, z) reduction(min:least)
    do i = 1, n
      total = total + i
      z = z + cmplx(1, -1)
      least = min(least, abs(i - 700) + 3)
    end do
    call check(total == 1 + n * (n + 1) / 2 .and. z == cmplx(1 + n, 1 - n) .and. least == 3, 'scalar reductions')

    counts = 2
    moments = 0
    !$omp target teams distribute parallel do num_teams(5) num_threads(4) reduction(+:counts, moments)
    do i = 1, 600
      counts(mod(i, 3), 1 + mod(i, 2)) = counts(mod(i, 3), 1 + mod(i, 2)) + 1
      moments = moments + [1, i]
    end do
    call check(all(counts == 102) .and. all(moments == [600, 180300]), 'array reductions')

    atomically = 0
    !$omp target teams reduction(+:atomically) num_teams(3)
    !$omp distribute parallel do num_threads(4)
    do i = 1, 100
      !$omp atomic
      atomically = atomically + 1
    end do
    !$omp end target teams
    call check(atomically == 100, 'a reduction of teams alone')
  end subroutine

  subroutine within_teams()
    integer :: i, row, last, subtotal, sums(6), first(90), second(90), ranks(0:3)

    !$omp target teams distribute private(subtotal) map(from:sums)
    do row = 1, 6
      subtotal = 0
      !$omp parallel do num_threads(4) reduction(+:subtotal)
      do i = 1, 10 * row
        subtotal = subtotal + row
      end do
      sums(row) = subtotal
    end do
    call check(all(sums == [(10 * row**2, row=1, 6)]), 'an inner reduction')

    first = 0
    ranks = 0
    !$omp target parallel num_threads(4) map(last)
    ranks(omp_get_thread_num()) = omp_get_num_threads()
    !$omp do
    do i = 1, 90
      first(i) = i
    end do
    !$omp do lastprivate(last)
    do i = 1, 90
      second(i) = first(91 - i)
      last = -i
    end do
    !$omp end target parallel
    call check(all(second == first(90:1:-1)) .and. last == -90 .and. all(ranks == 4), 'worksharing')
  end subroutine
end module

program constructs
  use cases
  implicit none
  real(8) :: grid(33, 5)
  real(8), allocatable :: weights(:)
  integer :: i

  allocate (weights(0:32))
  weights(:) = [(i, i=0, 32)]
  call nests(9, 5, 3)
  call nests(4, 0, 2)
  call by_value(1_1, 1.5, 2d0, .true., -3_8)
  call described(grid, weights)
  call shifted()
  call across_teams()
  call within_teams()
end program
