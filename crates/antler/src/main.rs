//! The `antler` command.

// With mimalloc, a turn takes a fifth less CPU than with glibc's allocator. The gain is largest after a burst of runs
// has fragmented the heap.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    antler::Builder::new().main()
}
