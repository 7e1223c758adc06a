// Each line of cases.txt is the body of a method of this class, which Mono and the interpreter both run.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;

namespace Shop
{
    #region helpers
    public enum Size { Small, Large = 5, Huge }

    [Serializable]
    public class Line
    {
        public const decimal Tax = Rate / 100, Rate = 20m;
        static int made;
        static Line() { made = 100; }
        public Line() : this("none") { }
        public Line(string name) { Name = name; made++; }
        public string Name { get; set; }
        public Size Size = Size.Large;
        int count = 1;
        public int Count { get { return count; } set { count = Math.Max(value, 0); } }
        public static int Made => made;
        public string this[int i] { get { return Name + i; } }
        public override string ToString() { return Name + " x" + Count; }
    }

    public class Gift : Line { public string Note = "enjoy"; public Gift() : base("gift") { } }

    public class Refused : ApplicationException { public int Code; public Refused(int code) : base("no " + code) { Code = code; } }
    #endregion

    public class Cases
    {
        static readonly CultureInfo Inv = CultureInfo.InvariantCulture;
        static string J(params object[] parts) { return string.Join("|", parts); }
        static void Swap(ref int a, ref int b) { int t = a; a = b; b = t; }
        static int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }
        static string Pick(long x) { return "long"; }
        static string Pick(double x) { return "double"; }
        static string Pick(object x) { return "object"; }
        static string Pick(string x, int y = 4) { return "string" + y; }
#if DEBUG
        this is not compiled
#endif
        /*CASES*/
    }
}
