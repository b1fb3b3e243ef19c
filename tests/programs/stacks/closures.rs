// Two closures of one function, which work for 0.3 s and 0.1 s.
use std::time::Instant;

#[inline(never)]
fn repeat(milliseconds: u128, work: &dyn Fn(u64) -> u64) -> u64 {
    let start = Instant::now();
    let mut state = 1;
    while start.elapsed().as_millis() < milliseconds {
        state = work(state);
    }
    state
}

fn main() {
    let long = repeat(300, &|x| (0..100000).fold(x, |x, i| x.wrapping_mul(x) ^ i));
    let short = repeat(100, &|x| (0..100000).fold(x, |x, i| x.wrapping_mul(x + i)));
    println!("{}", long ^ short);
}
