! Fields that are components of an array's elements, as in a code that splits its grid into tiles.
module tiled_hydrodynamics_kernel_module
  type :: tile
    real, allocatable :: density(:), work(:)
  end type
  type :: chunk
    type(tile), allocatable :: tiles(:, :)
  end type
contains
  subroutine advect(n, density, work)
    real :: density(n), work(n)
    !$omp target teams distribute parallel do simd
    do i = 1, n
      work(i) = density(i) + i
      density(i) = 2 * work(i)
      if (work(i) < 0) call refuse()
    end do
  end subroutine

  subroutine refuse()
    !$omp declare target
    error stop 'negative'
  end subroutine
end module

program tiles
  use tiled_hydrodynamics_kernel_module
  type(chunk) :: grid
  allocate(grid%tiles(2, 2))
  k = 2
  allocate(grid%tiles(1, k)%density(64), grid%tiles(1, k)%work(64))
  grid%tiles(1, k)%density = 1
  !$omp target data map(to: grid%tiles(1, k)%density) map(alloc: grid%tiles(1, k)%work)
  call advect(64, grid%tiles(1, k)%density, grid%tiles(1, k)%work)
  !$omp end target data
end
