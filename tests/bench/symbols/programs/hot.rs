mod shop {
    pub struct Ledger(pub Vec<u64>);

    impl Ledger {
        #[inline(never)]
        pub fn total(&self) -> u64 {
            self.0.iter().fold(0, |sum: u64, value| sum.wrapping_mul(31) ^ value) // hot
        }
    }
}

fn main() {
    let ledger = shop::Ledger(vec![1; 1 << 20]);
    println!("ready");
    loop {
        std::hint::black_box(std::hint::black_box(&ledger).total());
    }
}
