(* The time goes to fib, and less of it to two local functions of one name. *)
let rec fib n = if n < 2 then n else fib (n - 1) + fib (n - 2)
let sum n = let rec loop i total = if i = 0 then total else loop (i - 1) (total + i) in loop n 0
let product n = let rec loop i total = if i = 0 then total else loop (i - 1) (total * i + 1) in loop n 1
let () = print_int (fib 39 + sum 200_000_000 + product 100_000_000); print_newline ()
