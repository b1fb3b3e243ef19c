! FOO, at octal offset 102 of common BAR, is set to zero by an array overrun in another routine.
subroutine clear(count)
  implicit none
  integer :: count, i
  integer(2) :: table(33), foo
  common /bar/ table, foo
  do i = 1, count
    table(i) = 0 ! the guilty line
  end do
end subroutine clear

subroutine adjust()
  implicit none
  integer(2) :: table(33), foo
  common /bar/ table, foo
  foo = foo + 2_2
end subroutine adjust

module grid
  implicit none
  type cell
    integer :: id
    real(8) :: heat
  end type cell
  type(cell) :: cells(-1:2, 3)
  type mesh
    integer :: id
    real(8), allocatable :: u(:, :)
  end type mesh
  type(mesh) :: fine
end module grid

program overrun
  use grid
  implicit none
  integer(2) :: table(33), foo
  common /bar/ table, foo
  foo = 5
  cells(0, 2)%heat = 2.5d0
  allocate(fine%u(0:foo, 3))
  fine%u = 1
  fine%u(4, 2) = -3
  call adjust()
  call clear(33)
  call clear(34) ! the guilty call
  print *, 'survived', foo
end program overrun
