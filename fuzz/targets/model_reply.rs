//! Parses a provider's response in each wire format.
#![no_main]

libfuzzer_sys::fuzz_target!(|response: &[u8]| antler_model::fuzz::check_all_wire_formats(response));

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});
