//! The program's pointers.
//!
//! Each type is a C parameter, and CUDA's documentation of the call is the program's promise that it is
//! valid. A null pointer is an invalid value. Any other bad one crashes the program, as it does with CUDA.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU8, Ordering};

use crate::protocol::Error;
use crate::{Result, require};

/// Where a result goes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Result {
        self.set_at(0, value)
    }

    pub fn set_at(&self, index: usize, value: T) -> Result {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    /// For a result that the program need not ask for.
    pub fn offer(&self, value: T) {
        _ = self.set(value);
    }

    /// Makes nothing if there is nowhere to put it.
    pub fn make(&self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.is_null())?;
        self.set(make()?)
    }

    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    /// For a parameter that goes both ways.
    pub fn as_input(&self) -> In<T> {
        In(self.0)
    }
}

impl Out<u8> {
    /// As much as fits, and a NUL.
    pub fn set_text(&self, text: &str, capacity: usize) -> Result {
        require(capacity > 0)?;
        let bytes = text.bytes().take(capacity - 1).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| self.set_at(index, byte))
    }
}

/// A value or an array to read. Any bits must be a valid `T`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T> {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn all(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<u8> {
    /// For constant data that any thread may read later.
    pub fn lasting(self) -> impl Fn() -> Self + Send {
        let address = self.address();
        move || Self(address as *const u8)
    }

    pub fn bytes(self, offset: u64, count: u64) -> Result<Vec<u8>> {
        require(!self.is_null())?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(count as usize).map_err(|_| Error::OutOfMemory)?;
        HostMemory(self.address()).append_to(offset, count, &mut bytes);
        Ok(bytes)
    }

    pub fn until_nul(self) -> Result<Vec<u8>> {
        require(!self.is_null())?;
        // SAFETY: see the module's comment.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) }.to_bytes().to_vec())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.until_nul()?).into_owned())
    }
}

/// Bytes at an address that the program gave for a copy, or that this library has mapped.
#[derive(Clone, Copy)]
pub struct HostMemory(pub u64);

impl HostMemory {
    pub fn append_to(self, offset: u64, count: u64, out: &mut Vec<u8>) {
        // SAFETY: see the module's comment.
        out.extend_from_slice(unsafe {
            std::slice::from_raw_parts((self.0 + offset) as *const u8, count as usize)
        });
    }

    pub fn read(self, count: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append_to(0, count, &mut bytes);
        bytes
    }

    pub fn write(self, offset: u64, bytes: &[u8]) {
        // SAFETY: see the module's comment.
        unsafe { std::ptr::copy(bytes.as_ptr(), (self.0 + offset) as *mut u8, bytes.len()) };
    }

    /// Returns the byte that it has replaced, whatever other threads do.
    pub fn swap(self, offset: u64, byte: u8) -> u8 {
        // SAFETY: see the module's comment.
        unsafe { AtomicU8::from_ptr((self.0 + offset) as *mut u8) }.swap(byte, Ordering::Relaxed)
    }
}
