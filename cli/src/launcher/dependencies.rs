//! Turns a compilation with `-MD` into the `nvcc -M` that writes the same dependency file.

use std::ffi::OsString;
use std::path::Path;

/// Options that say how far to compile, which `-M` replaces.
const PHASES: [&str; 12] = [
    "-c",
    "--compile",
    "-dw",
    "--device-w",
    "-ptx",
    "--ptx",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "-cuda",
    "--cuda",
];

pub fn arguments(compilation: &[OsString], file: &Path) -> Vec<OsString> {
    let mut result = Vec::new();
    let (mut output, mut target) = (None, None);
    let mut arguments = compilation.iter();
    while let Some(argument) = arguments.next() {
        let text = argument.to_str().unwrap_or_default();
        let (option, joined) = text
            .split_once('=')
            .map_or((text, None), |(option, value)| (option, Some(value.into())));
        let mut value = || joined.clone().or_else(|| arguments.next().cloned());
        match option {
            "-o" | "--output-file" => output = value(),
            "-MT" | "--dependency-target-name" => target = value(),
            "-MF" | "--dependency-output" => _ = value(),
            "-MD" | "--generate-dependencies-with-compile" => result.push("-M".into()),
            "-MMD" | "--generate-nonsystem-dependencies-with-compile" => result.push("-MM".into()),
            "-dc" | "--device-c" => result.push("-rdc=true".into()),
            // The next argument is another tool's, whatever it looks like.
            _ if option.starts_with("-X") && joined.is_none() => {
                result.extend([Some(argument.clone()), value()].into_iter().flatten())
            }
            _ if PHASES.contains(&text) => {}
            _ => result.push(argument.clone()),
        }
    }
    result.extend(target.or(output).into_iter().flat_map(|target| ["-MT".into(), target]));
    result.extend(["-o".into(), file.into()]);
    result
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_object_stays_the_target() {
        let compilation: Vec<_> =
            "-Xptxas -c -MD -MF=x.d -dc a.cu -o a.o".split(' ').map(Into::into).collect();
        let result = super::arguments(&compilation, "x.d".as_ref());
        assert_eq!(result.join(" ".as_ref()), "-Xptxas -c -M -rdc=true a.cu -MT a.o -o x.d");
    }
}
