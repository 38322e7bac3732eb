//! Gives the compiler its `SOURCE_HASH`.

fn main() -> std::io::Result<()> {
    tachylite_identity::emit_source_hash()
}
