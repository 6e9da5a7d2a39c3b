/* Wine 8 lacks this library of Windows', from which packages written in Rust take random bytes. */
int SystemFunction036(void *buffer, unsigned long size);

__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long size) {
    return SystemFunction036(buffer, (unsigned long)size);
}

int DllMainCRTStartup(void *library, unsigned long reason, void *reserved) { return 1; }
