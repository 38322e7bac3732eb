//! C libraries that may be absent.

/// Declares a struct of a library's symbols, each named as its field with a prefix. `get` loads it once, and for good.
macro_rules! library {
    ($name:ident($file:literal, $prefix:literal) { $($symbol:ident: $ty:ty,)* }) => {
        #[allow(non_snake_case, reason = "the names are the library's")]
        struct $name {
            $($symbol: $ty,)*
            _library: libloading::Library,
        }

        impl $name {
            fn get() -> std::result::Result<&'static Self, &'static libloading::Error> {
                static LOADED: std::sync::LazyLock<std::result::Result<$name, libloading::Error>> =
                    // SAFETY: the library is the system's, the types are those of its headers, and it stays loaded.
                    std::sync::LazyLock::new(|| unsafe {
                        let library = libloading::Library::new($file)?;
                        Ok($name {
                            $($symbol: *library.get(concat!($prefix, stringify!($symbol), "\0").as_bytes())?,)*
                            _library: library,
                        })
                    });
                LOADED.as_ref()
            }
        }
    };
}
pub(super) use library;

/// What comes of trying to load a library.
pub type Loaded<T> = Result<T, &'static libloading::Error>;
