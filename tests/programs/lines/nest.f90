! Two loops around a function that is inlined.
module hashing
    implicit none
    private
    public :: churn
contains
    integer(8) function step(x)
        integer(8), intent(in) :: x
        step = (x + 1234567890123456_8) / ior(iand(x, 255_8), 3_8) / ior(iand(x, 15_8), 1_8) / ior(iand(x, 7_8), 1_8) ! hot
    end function

    subroutine churn(x, rounds)
        integer(8), intent(inout) :: x
        integer, intent(in) :: rounds
        integer :: i, j
        do j = 1, rounds ! outer
            do i = 1, rounds ! inner
                x = step(x)
            end do
            x = x + j
        end do
    end subroutine
end module

program nest
    use hashing
    implicit none
    integer(8) :: x = 1
    real :: used = 0
    do while (used < 0.4)
        call churn(x, 500 + command_argument_count())
        call cpu_time(used)
    end do
    print *, x
end program
