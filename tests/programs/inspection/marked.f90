! Calls one routine three times between the marks, and twice outside them.
subroutine bump(n)
  implicit none
  integer :: n
  n = n + 1
end subroutine bump

program marked
  implicit none
  integer :: i, n
  n = 0
  call bump(n)
  call pleat_trace_begin()
  do i = 1, 3
    call bump(n)
  end do
  call pleat_trace_end()
  call bump(n)
  print '(i0)', n
end program marked
