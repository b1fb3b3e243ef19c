! Marks the part of a program that `pleat trace` counts, on the thread that passes the marks.
! Compile this file with the program. Without pleat, each call is one store.
subroutine pleat_trace_begin()
  implicit none
  integer(4), volatile :: marks(2)
  common /pleat_trace_marks/ marks
  marks(1) = 1
end subroutine pleat_trace_begin

subroutine pleat_trace_end()
  implicit none
  integer(4), volatile :: marks(2)
  common /pleat_trace_marks/ marks
  marks(2) = 1
end subroutine pleat_trace_end
