// The package DgImage: a Tk image type that hands Dg's pictures straight to the X server. A photo keeps a copy of its
// own and dithers it, which takes longer than drawing a hundred curves.
#include "tclVisi/values.hpp"

#include <X11/Xutil.h>
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <tk.h>

namespace pleat::dg {
namespace {

constexpr int depth = 24;
constexpr int largest_side = 16384;

struct Ppm {
    int width = 0;
    int height = 0;
    const unsigned char* bytes = nullptr;
};

/// Only as Dg writes it.
std::optional<Ppm> to_ppm(Tcl_Obj* data) {
    Tcl_Size size = 0;
    const unsigned char* const bytes = Tcl_GetByteArrayFromObj(data, &size);
    const std::string header(bytes, bytes + std::min<Tcl_Size>(size, 32));
    Ppm ppm;
    int length = 0;
    std::sscanf(header.c_str(), "P6 %5d %5d 255%n", &ppm.width, &ppm.height, &length);
    if (length == 0 || std::min(ppm.width, ppm.height) < 1 || std::max(ppm.width, ppm.height) > largest_side ||
        size - length - 1 != 3 * ppm.width * ppm.height)
        return std::nullopt;
    ppm.bytes = bytes + length + 1;
    return ppm;
}

int fail(Tcl_Interp* interp, const char* why) {
    Tcl_SetObjResult(interp, Tcl_NewStringObj(why, -1));
    Tcl_SetErrorCode(interp, "DG", "VALUE", nullptr);
    return TCL_ERROR;
}

class Image {
public:
    Image(Tcl_Interp* interp, const char* name, Tk_ImageModel model, Tk_Window window)
        : interp_(interp), model_(model), screen_(Tk_Screen(window)), display_(Tk_Display(window)),
          visual_(Tk_Visual(window)), command_(Tcl_CreateObjCommand(interp, name, run, this, command_deleted)) {
        resize(1, 1);
        XGCValues values{};
        context_ = XCreateGC(display_, pixmap_, GCGraphicsExposures, &values);
    }
    Image(const Image&) = delete;

    ~Image() {
        model_ = nullptr;
        if (command_) Tcl_DeleteCommandFromToken(interp_, command_);
        XFreeGC(display_, context_);
        Tk_FreePixmap(display_, pixmap_);
    }

    bool fits(Tk_Window window) const { return Tk_Screen(window) == screen_ && Tk_Visual(window) == visual_; }

    void draw(Drawable target, int x, int y, int width, int height, int target_x, int target_y) const {
        XCopyArea(display_, pixmap_, target, context_, x, y, width, height, target_x, target_y);
    }

private:
    static int run(void* image, Tcl_Interp* interp, int count, Tcl_Obj* const* words) {
        Image& self = *static_cast<Image*>(image);
        const std::string_view verb = count > 1 ? Tcl_GetString(words[1]) : "";
        if (verb == "put" && (count == 3 || count == 4)) return self.put(words[2], count == 4 ? words[3] : nullptr);
        if (verb == "get" && count == 4) return self.get(words[2], words[3]);
        Tcl_WrongNumArgs(interp, 1, words, "put data ?x? | get x y");
        return TCL_ERROR;
    }

    static void command_deleted(void* image) {
        Image& self = *static_cast<Image*>(image);
        self.command_ = nullptr;
        if (self.model_) Tk_DeleteImage(self.interp_, Tk_NameOfImage(self.model_));
    }

    void resize(int width, int height) {
        if (width == width_ && height == height_) return;
        if (pixmap_ != None) Tk_FreePixmap(display_, pixmap_);
        pixmap_ = Tk_GetPixmap(display_, RootWindowOfScreen(screen_), width, height, depth);
        width_ = width;
        height_ = height;
    }

    /// Replaces the whole image, or its columns from `left` on.
    int put(Tcl_Obj* data, Tcl_Obj* left) {
        int x = 0;
        if (left && Tcl_GetIntFromObj(interp_, left, &x) != TCL_OK) return TCL_ERROR;
        const std::optional<Ppm> ppm = to_ppm(data);
        if (!ppm) return fail(interp_, "expected a picture from Dg");
        if (!left) resize(ppm->width, ppm->height);

        // The server takes in one band while the next is being converted.
        constexpr int band = 32;
        std::vector<std::uint32_t> pixels(static_cast<std::size_t>(ppm->width) * band);
        XImage* const rows = XCreateImage(display_, visual_, depth, ZPixmap, 0, reinterpret_cast<char*>(pixels.data()),
                                          ppm->width, band, 32, 0);
        rows->byte_order = LSBFirst;
        const unsigned char* bytes = ppm->bytes;
        for (int y = 0; y < ppm->height; y += band) {
            const int height = std::min(band, ppm->height - y);
            for (std::uint32_t& pixel : std::span(pixels).first(static_cast<std::size_t>(ppm->width) * height)) {
                pixel = htole32(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
                bytes += 3;
            }
            XPutImage(display_, pixmap_, context_, rows, 0, 0, x, y, ppm->width, height);
        }
        XFree(rows);
        Tk_ImageChanged(model_, x, 0, ppm->width, ppm->height, width_, height_);
        return TCL_OK;
    }

    /// The pixel as #rrggbb.
    int get(Tcl_Obj* across, Tcl_Obj* down) {
        int x = 0;
        int y = 0;
        if (Tcl_GetIntFromObj(interp_, across, &x) != TCL_OK || Tcl_GetIntFromObj(interp_, down, &y) != TCL_OK)
            return TCL_ERROR;
        if (x < 0 || y < 0 || x >= width_ || y >= height_) return fail(interp_, "that pixel is outside the image");
        XImage* const one = XGetImage(display_, pixmap_, x, y, 1, 1, AllPlanes, ZPixmap);
        Tcl_SetObjResult(interp_, Tcl_ObjPrintf("#%06lx", XGetPixel(one, 0, 0) & 0xffffff));
        XDestroyImage(one);
        return TCL_OK;
    }

    Tcl_Interp* interp_;
    Tk_ImageModel model_;
    Screen* screen_;
    Display* display_;
    Visual* visual_;
    Tcl_Command command_;
    Pixmap pixmap_ = None;
    GC context_ = nullptr;
    int width_ = 0;
    int height_ = 0;
};

int create(Tcl_Interp* interp, const char* name, Tcl_Size count, Tcl_Obj* const*, const Tk_ImageType*,
           Tk_ImageModel model, void** image) {
    const Tk_Window window = Tk_MainWindow(interp);
    if (!window) return TCL_ERROR;
    if (count != 0) return fail(interp, "a dg image has no options");
    const Visual& visual = *Tk_Visual(window);
    if (Tk_Depth(window) != depth || visual.c_class != TrueColor || visual.red_mask != 0xff0000)
        return fail(interp, "a dg image needs a screen with 24 bits of colour");
    *image = new Image(interp, name, model, window);
    return TCL_OK;
}

// An instance is the image itself, or null in a window that cannot show it.
const Tk_ImageType image_type{
    .name = "dg",
    .createProc = create,
    .getProc = [](Tk_Window window, void* image) { return static_cast<Image*>(image)->fits(window) ? image : nullptr; },
    .displayProc =
        [](void* image, Display*, Drawable target, int x, int y, int width, int height, int target_x, int target_y) {
            if (image) static_cast<Image*>(image)->draw(target, x, y, width, height, target_x, target_y);
        },
    .freeProc = [](void*, Display*) {},
    .deleteProc = [](void* image) { delete static_cast<Image*>(image); },
};

} // namespace
} // namespace pleat::dg

extern "C" DLLEXPORT int Dgimage_Init(Tcl_Interp* interp) {
    if (!Tcl_InitStubs(interp, "8.6-", 0) || !Tk_InitStubs(interp, "8.6-", 0)) return TCL_ERROR;
    Tk_CreateImageType(&pleat::dg::image_type);
    return Tcl_PkgProvide(interp, "DgImage", PLEAT_VERSION);
}
