//! Any bytes parse, or give an error that points into them.
#![no_main]

use ptx_parser::Module;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let read = || {
        for module in Module::parse_all(text)? {
            for body in module.parse_bodies()? {
                for inst in body.insts() {
                    assert_eq!(text[inst.span().range()].last(), Some(&b';'));
                    assert!(inst.defs().iter().chain(inst.uses()).all(|reg| reg.index() < body.registers.len()));
                    assert!(inst.operands().is_empty() || inst.operand_span(0).is_some());
                }
            }
        }
        Ok::<_, ptx_parser::ParseError>(())
    };
    if let Err(error) = read() {
        assert!(text.get(error.span.range()).is_some());
    }
});
