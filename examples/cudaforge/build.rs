fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Only so that the project's tests can make this script run again.
    println!("cargo:rerun-if-env-changed=EXAMPLE_RERUN");

    let kernels = ["../../corpus/src/transpose32.cu", "../../corpus/src/global_strides.cu"];
    cudaforge::KernelBuilder::new().source_files(kernels).compute_cap(80).build_ptx()?;

    ptxlens::Build::out_dir().rewrite(true).deny("error").run()?;
    Ok(())
}
