// Two loops around a function that is inlined.
fn step(x: u64) -> u64 {
    (x.wrapping_add(1234567890123456789) / (x & 255 | 3) / (x & 15 | 1) / (x & 7 | 1)) ^ 5 // hot
}

#[inline(never)]
fn churn(mut x: u64, rounds: u64) -> u64 {
    for j in 0..rounds { // outer
        for _ in 0..rounds { // inner
            x = step(x);
        }
        x ^= j;
    }
    x
}

fn main() {
    println!("{}", churn(1, 4500 + std::env::args().count() as u64));
}
