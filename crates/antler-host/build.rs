fn main() {
    // The worker's source is embedded, and cargo would not notice a change to it.
    println!("cargo:rerun-if-changed=python");
}
