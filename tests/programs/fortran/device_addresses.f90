! `use_device_addr` of each kind of array, as for a call of a GPU's library.
module arrays
  use iso_c_binding
  use omp_lib
  implicit none
  real, allocatable, target :: field(:)
contains
  subroutine expect(address, what)
    type(c_ptr) :: address
    character(*) :: what

    if (.not. c_associated(address, omp_get_mapped_ptr(c_loc(field(5)), omp_get_default_device()))) error stop what
  end subroutine

  subroutine assumed_shape(cells)
    real, target :: cells(:)

    !$omp target data use_device_addr(cells)
    call expect(c_loc(cells(5)), 'assumed shape')
    !$omp target has_device_addr(cells)
    cells(5) = size(cells)
    !$omp end target
    !$omp end target data
  end subroutine

  subroutine of_heap(cells)
    real, allocatable, target :: cells(:)

    !$omp target data use_device_addr(cells)
    call expect(c_loc(cells(5)), 'allocatable')
    !$omp end target data
  end subroutine

  subroutine pointed_to(cells)
    real, pointer :: cells(:)

    !$omp target data use_device_addr(cells) device(omp_get_default_device())
    call expect(c_loc(cells(5)), 'pointer')
    !$omp end target data
  end subroutine

  subroutine section(cells)
    real, target :: cells(:)

    !$omp target data map(cells(4:6)) use_device_addr(cells)
    call expect(c_loc(cells(5)), 'section')
    !$omp end target data
  end subroutine
end module

program device_addresses
  use arrays
  implicit none
  real, pointer :: view(:)

  allocate (field(8), source=0.0)
  view => field
  call section(field)
  !$omp target data map(field)
  call assumed_shape(field)
  call of_heap(field)
  call pointed_to(view)
  !$omp end target data
  if (field(5) /= 8) error stop 'has_device_addr'
  print *, 'ok'
end program
