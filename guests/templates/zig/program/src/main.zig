//! Copies standard input to standard output, in capitals.

const std = @import("std");

pub fn main() !void {
    var buffer: [16384]u8 = undefined;
    while (true) {
        const count = try std.fs.File.stdin().read(&buffer);
        if (count == 0) return;
        try std.fs.File.stdout().writeAll(shout(buffer[0..count]));
    }
}

fn shout(text: []u8) []u8 {
    for (text) |*byte| byte.* = std.ascii.toUpper(byte.*);
    return text;
}

test "it shouts" {
    var text = "tea\n".*;
    try std.testing.expectEqualStrings("TEA\n", shout(&text));
}
