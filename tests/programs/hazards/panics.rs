// What: Rust panics that unwind through probed frames
// Build: rustc -O {src} -o {exe}
// Probe: panics::fails 300
// Probe: panics::cleans_up 300
// Exit: 0
use std::sync::atomic::{AtomicUsize, Ordering};

static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Ordering::SeqCst);
    }
}

#[inline(never)]
fn fails(i: usize) -> usize {
    assert!(i % 3 != 0);
    i
}

#[inline(never)]
fn cleans_up(i: usize) -> usize {
    let _guard = Guard;
    fails(i) + 1
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let sum: usize = (0..300).map(|i| std::panic::catch_unwind(|| cleans_up(i)).unwrap_or(0)).sum();
    println!("sum {}, dropped {}", sum, DROPPED.load(Ordering::SeqCst));
}
